export { createCredentials } from './auth/credentials.js';
export { assertOperatorToken } from './auth/operator-token.js';
export { startApp, startServer } from './start-server.js';
export { runServer, type ServeOptions } from './serve.js';
