import Sequencer from '@jest/test-sequencer';

/** Slowest first. Without earlier timings Jest orders by file size, which starts a short but slow spec last. */
const SLOW_SPEC_PATTERNS = [/test\/(chaos|release\/package)/, /test\/(fault|e2e\/cli)/, /test\//, /./];

const getRank = ({ path }) => SLOW_SPEC_PATTERNS.findIndex((pattern) => pattern.test(path));

export default class SlowestFirstSequencer extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => getRank(a) - getRank(b));
  }
}
