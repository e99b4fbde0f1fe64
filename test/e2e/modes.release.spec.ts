import { AimockServer, PROVIDERS } from '../support/aimock-server.ts';
import { RedisCluster } from '../support/index.ts';
import { config, createRuntimeOptions } from './modes/fixtures.ts';
import { defineModeTests } from './modes/mode-tests.ts';

describe('on a three-node Redis Cluster', () => {
  defineModeTests({ ...createRuntimeOptions('native'), topology: new RedisCluster() });
});

describe.each(PROVIDERS)('on aimock as %s', (provider) => {
  defineModeTests({ apis: 1, workers: 1, modelServer: new AimockServer(), config: { ...config, model: { provider } } });
});
