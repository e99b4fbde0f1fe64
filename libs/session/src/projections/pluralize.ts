/** `count` and `noun`, with the regular English plural unless `count` is 1. */
export const pluralize = (count: number, noun: string, formatCount: (count: number) => string = String): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
