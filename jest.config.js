const swc = {
  jsc: {
    target: 'esnext',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true },
  },
};

const isReleaseSuite = process.env.STEERQ_TEST_SUITE === 'release';

export default {
  roots: ['apps', 'libs', 'test'],
  testMatch: isReleaseSuite ? ['**/*.release.spec.ts'] : ['**/*.spec.ts', '!**/*.release.spec.ts'],
  testTimeout: 60_000,
  testSequencer: '<rootDir>/test/support/slowest-first-sequencer.mjs',
  // Most specs wait on timers and other processes, so two cores can run four.
  maxWorkers: 4,
  // Jest never frees a spec's ES modules, and a worker that holds many slows to a crawl.
  workerIdleMemoryLimit: '250MB',
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: {
    '^#libs/common/(.*)$': '<rootDir>/libs/common/src/$1.ts',
    '^#libs/([^/]+)/(.*)$': '<rootDir>/libs/$1/src/$2/index.ts',
    '^#(libs|apps)/(.*)$': '<rootDir>/$1/$2/src/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
};
