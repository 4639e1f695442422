"""A server as people write them, with the official SDK."""

from mcp.server import MCPServer

server = MCPServer("fill")


@server.tool()
def echo(n: int) -> str:
    """Says its arguments back."""
    return f'{{"n":{n}}}'


server.run()
