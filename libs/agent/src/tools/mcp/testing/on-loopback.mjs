// Preloaded into the reference server, which has no setting for its host and would listen on every interface.
import { Server } from 'node:net';

const listen = Reflect.get(Server.prototype, 'listen');
Server.prototype.listen = function (port, done) {
  return listen.call(this, port, '127.0.0.1', done);
};
