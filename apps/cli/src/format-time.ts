/** As `2027-01-05 18:29:14`. */
export const formatUtcTime = (timestamp: number): string =>
  new Date(timestamp).toISOString().slice(0, 19).replace('T', ' ');
