import { Collector } from './collector.ts';

/** A collector for the enclosing file. It adds its variables to `env` when it starts, so call it before `useCluster`. */
export function useCollector(env: NodeJS.ProcessEnv): Collector {
  const collector = new Collector();
  beforeAll(async () => {
    await collector.start();
    Object.assign(env, {
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_BSP_SCHEDULE_DELAY: '20',
    });
  });
  afterAll(() => collector.stop());
  return collector;
}
