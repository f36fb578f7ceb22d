"""The matcher over HTTP, and its client. The names here need no FastAPI; `app` and `server` do.

server  connection  app                   uvicorn, and the FastAPI app
routes  guard  bodies  metrics            the calls, who may make them, and what they take and give
service  attempts  desk  batcher          one worker's state; an attempt's steps; its one transaction
challenges  tokens  tickets  record       what is kept beside the gallery
client  transport  releases               the other end, and the files that it is given
settings  errors
"""

from pyprivface.service.errors import ServiceError
from pyprivface.service.settings import Settings
from pyprivface.service.tokens import Role, Token, Tokens

__all__ = ["Role", "ServiceError", "Settings", "Token", "Tokens"]
