"""The matcher over HTTP, and its client. The names here need no FastAPI; `app` and `server` do.

server  connection  app                   uvicorn, and the FastAPI app
routes  guard  bodies  metrics            the calls, who may make them, and what they take and give
refusals                                  from a failure to an answer
attempts  desk  batcher                   an attempt's steps, and its one transaction
service                                   one worker's connections and housekeeping
callers  challenges  tokens  tickets      who is calling
record                                    what they did
client  transport  releases               the other end, and the files that it is given
settings  errors
"""

from pyprivface.service.client import Answer, Client, Issued, Result
from pyprivface.service.errors import ServiceError
from pyprivface.service.settings import Settings
from pyprivface.service.tokens import Role, Token, Tokens

__all__ = ["Answer", "Client", "Issued", "Result", "Role", "ServiceError", "Settings", "Token", "Tokens"]
