import type { HistoryEntry } from '#libs/session';

type History = readonly HistoryEntry[];

/** Reduces a history, visiting each entry once across calls. A history must be append-only, or be a new array. */
export function createIncrementalReducer<Value>(
  initialValue: Value,
  reducer: (value: Value, entry: HistoryEntry) => Value,
): (history: History) => Value {
  const cache = new WeakMap<History, { length: number; value: Value }>();
  return (history) => {
    const cached = cache.get(history) ?? { length: 0, value: initialValue };
    const value = history.slice(cached.length).reduce(reducer, cached.value);
    cache.set(history, { length: history.length, value });
    return value;
  };
}
