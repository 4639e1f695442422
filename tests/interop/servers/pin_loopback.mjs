// For `node --import`: keeps the conformance suite's servers on loopback. By themselves they bind every interface.

import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  // With a host to look up, `listen` would have no address yet when it returns, and the suite asks at once.
  const { _listen2: bind } = this;
  this._listen2 = (_host, _port, _family, ...others) => bind.call(this, "127.0.0.1", port, 4, ...others);
  return listen.call(this, port, ...rest);
};
