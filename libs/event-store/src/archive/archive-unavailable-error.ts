import { StorageUnavailableError } from '#libs/redis';

/** The archive cannot serve the request. Redis can, so sessions that are not archived are unaffected. */
export class ArchiveUnavailableError extends StorageUnavailableError {}
