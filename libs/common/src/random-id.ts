// crypto.randomUUID is missing from pages served over plain HTTP.
export const createRandomId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(16).padStart(8, '0')).join('');
