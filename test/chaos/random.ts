import { createHash } from 'node:crypto';

/** A seeded generator with one sequence per `name`, so that a session's values do not depend on another's timing. */
export class Random {
  readonly #prefix: string;
  #counter = 0;

  constructor(seed: number, name: string) {
    this.#prefix = `${seed} ${name} `;
  }

  nextBoolean(probability: number): boolean {
    return this.#nextFraction() < probability;
  }

  /** `minimum` and `maximum` are inclusive. */
  nextInteger(minimum: number, maximum: number): number {
    return minimum + Math.floor(this.#nextFraction() * (maximum - minimum + 1));
  }

  pickItem<Item>(items: readonly Item[]): Item {
    return items[this.nextInteger(0, items.length - 1)]!;
  }

  shuffleItems<Item>(items: readonly Item[]): Item[] {
    const remaining = [...items];
    return items.map(() => remaining.splice(this.nextInteger(0, remaining.length - 1), 1)[0]!);
  }

  #nextFraction(): number {
    return createHash('sha256').update(`${this.#prefix}${this.#counter++}`).digest().readUInt32BE() / 2 ** 32;
  }
}

/** Returns an array in which each key of `weights` is repeated as many times as its weight. */
export const expandWeights = <Name extends string>(weights: Record<Name, number>): Name[] =>
  Object.entries<number>(weights).flatMap(([name, weight]) => Array<Name>(weight).fill(name as Name));
