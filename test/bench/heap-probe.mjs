// Preloaded with --expose-gc. On SIGUSR2, runs the garbage collector and prints the heap and external memory in use.
let probeCount = 0;
process.on('SIGUSR2', () => {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  console.log(`probe ${++probeCount}: ${heapUsed + external} bytes`);
});
