"""From the secret that a request bears to who is calling."""

from dataclasses import dataclass

from pyprivface.gallery.annex import Annex
from pyprivface.service import tickets, tokens
from pyprivface.service.tickets import Ticket
from pyprivface.service.tokens import Role, Token

TICKET = "ticket"  # the fourth role


@dataclass(frozen=True)
class Caller:
    token: Token  # for a ticket, the one that asked for it
    ticket: Ticket | None = None

    @property
    def id(self) -> bytes:
        return (self.ticket or self.token).id

    @property
    def role(self) -> str:
        return TICKET if self.ticket else self.token.role

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN


def identify_callers(annex: Annex, secrets: list[str]) -> list[Caller | None]:
    """Asks the database every time, so a revoked token stops at once on every worker."""
    ids = [tokens.hashed(tickets.KIND if s.startswith(tickets.PREFIX) else tokens.KIND, s) for s in secrets]
    found = {id: entry for id, entry in annex.get(set(ids)).items() if entry.fields}
    held = {id: Ticket.of(entry) for id, entry in found.items() if id.startswith(tickets.KIND)}
    callers = {id: Caller(Token.of(entry)) for id, entry in found.items() if id not in held}
    issuers = annex.get({bytes.fromhex(ticket.issuer) for ticket in held.values()}) if held else {}
    for id, ticket in held.items():
        issuer = issuers.get(bytes.fromhex(ticket.issuer))
        if issuer and issuer.fields and not ticket.ended:
            callers[id] = Caller(Token.of(issuer), ticket)
    return [callers.get(id) for id in ids]
