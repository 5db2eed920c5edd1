"""What a route asks of the token that the guard has accepted."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes

from facedi_tf.door import Scope, Token
from facedi_tf.service.problems import Refusal

_DESCRIBED_IN_OPENAPI = Depends(HTTPBearer(auto_error=False))


async def _holder(request: Request, needed: SecurityScopes, _: Annotated[object, _DESCRIBED_IN_OPENAPI]) -> Token:
    token: Token = request.state.token
    for scope in needed.scopes:
        if not token.allows(Scope(scope)):
            cause = f"this needs a token with the scope {scope}; an administrator can make one: `facedi token add`"
            raise Refusal(HTTPStatus.FORBIDDEN, "wrong_scope", cause)
    return token


Holder = Annotated[Token, Depends(_holder)]
WATCH = Security(_holder, scopes=[Scope.WATCH.value])
IDENTIFY = Security(_holder, scopes=[Scope.IDENTIFY.value])
ADMIN = Security(_holder, scopes=[Scope.ADMIN.value])
