const FLAG = '--max-semi-space-size';

/**
 * Limits V8's young generation, whose default size costs memory and gains no speed here.
 * The size can be set only at launch, so this launches Node again in the same process. Call it before any other work.
 */
export function limitSemiSpaceSize(): void {
  const { execPath, execArgv, argv, env } = process;
  const isConfigured = [...execArgv, env.NODE_OPTIONS].join().replaceAll('_', '-').includes(FLAG);
  // The channel to a parent, such as a process manager, would not survive.
  if (isConfigured || process.connected) return;
  process.execve?.(execPath, [execPath, `${FLAG}=16`, ...execArgv, ...argv.slice(1)], env);
}
