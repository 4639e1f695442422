import socket

import uvicorn


def serve(app, url):
    """Serves an ASGI app on a free loopback port, after printing `url` with that port in it."""
    listener = socket.create_server(("127.0.0.1", 0))
    print(url.format(port=listener.getsockname()[1]), flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
