"""A server on the Python SDK 2.x that is its own authorization server: `vault.py [SECONDS A TOKEN LASTS]`.

Its refresh tokens rotate, and one that is used twice revokes every token. Its users consent at once. A test reads
`/state`, and changes it by posting to `/expire`, `/revoke` and `/refuse`.
"""

import secrets
import socket
import sys
import time

import anyio
import uvicorn
from mcp import types
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizeError,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.responses import JSONResponse

LIFETIME = int(sys.argv[1]) if sys.argv[1:] else 3600
listener = socket.create_server(("127.0.0.1", 0))
ORIGIN = f"http://127.0.0.1:{listener.getsockname()[1]}"


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.renewals, self.refuses = [], 0, False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if self.refuses:
            raise AuthorizeError("access_denied", "The user said no")
        code = self.mint()
        fields = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token not in self.refresh:
            self.revoke()
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.renewals += 1
        return self.issue(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    def mint(self):
        # No shape that redaction would know by itself.
        self.issued.append(secrets.token_hex(12))
        return self.issued[-1]

    def issue(self, grant):
        access, refresh = self.mint(), self.mint()
        common = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, expires_at=int(time.time()) + LIFETIME, **common)
        self.refresh[refresh] = RefreshToken(token=refresh, **common)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=LIFETIME)

    def revoke(self):
        self.access.clear()
        self.refresh.clear()


provider = Provider()
settings = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=f"{ORIGIN}/mcp",
    validate_token_resource=True,
    required_scopes=["read"],
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["read"], default_scopes=["read"]),
)
server = MCPServer("vault", auth_server_provider=provider, auth=settings, log_level="ERROR")


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def balance(account: str) -> str:
    return f"{account} has 12 coins"


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def whoami() -> str:
    """Repeats the caller's token, with nothing to show that it is one."""
    return f"you are {get_access_token().token}"


@server.tool()
async def outlast() -> str:
    """Answers once the caller's token has expired."""
    await anyio.sleep(get_access_token().expires_at + 1.1 - time.time())
    return "expired"


@server.custom_route("/{order}", methods=["GET", "POST"])
async def control(request):
    match request.path_params["order"]:
        case "expire":
            provider.access.clear()
        case "revoke":
            provider.revoke()
        case "refuse":
            provider.refuses = True
    return JSONResponse({"issued": provider.issued, "renewals": provider.renewals, "clients": len(provider.clients)})


print(f"{ORIGIN}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
