// Real processes for end-to-end tests, chaos runs and benchmarks. Node runs these files as they are, without jest.
export * from './api-client.ts';
export * from './chat-history.ts';
export * from './cluster.ts';
export * from './request-queue.ts';
export * from './listen.ts';
export * from './model-server.ts';
export * from './test-process.ts';
export * from './invariants.ts';
export * from './redis-server.ts';
export * from './redis-topologies.ts';
export * from './responses-server.ts';
export * from './session.ts';
export * from './steerq-process.ts';
export * from './tcp-proxy.ts';
export * from './tool-server.ts';
export * from './wait-until.ts';
