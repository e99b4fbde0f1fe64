/** A start-up failure that the user can correct. The command line prints its message without a stack. */
export class StartError extends Error {}
