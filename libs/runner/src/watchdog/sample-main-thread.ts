import { SAMPLE_CHANNEL, type MainThreadSample } from './watchdog-protocol.js';

// The slice drops the header and this expression's own two frames.
const SAMPLE_EXPRESSION = `(() => {
  const sample = { stack: String(new Error().stack).split('\\n').slice(3).join('\\n') };
  process.getBuiltinModule('node:diagnostics_channel').channel('${SAMPLE_CHANNEL}').publish(sample);
  return sample;
})()`;

/**
 * Interrupts the main thread, to read which code it is executing. It opens no port, and needs no hook on promises.
 * During a native call, such as `execSync`, it resolves only when that returns. Without an inspector, it is empty.
 */
export async function sampleMainThread(): Promise<MainThreadSample> {
  try {
    const { Session } = await import('node:inspector/promises');
    using resources = new DisposableStack();
    const session = resources.adopt(new Session(), (adopted) => adopted.disconnect());
    session.connectToMainThread();
    const { result } = await session.post('Runtime.evaluate', { expression: SAMPLE_EXPRESSION, returnByValue: true });
    return (result.value as MainThreadSample | undefined) ?? {};
  } catch {
    return {};
  }
}
