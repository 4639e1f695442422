//! Streamable HTTP, legacy HTTP+SSE and WebSocket.
