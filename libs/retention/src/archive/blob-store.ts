import { hash, randomUUID } from 'node:crypto';

/** Stores the files of archived sessions. A file is written once, under a name that is never used again. */
export abstract class BlobStore {
  /** Resolves once the file is durable. */
  abstract putFile(file: string, bytes: Buffer): Promise<void>;
  abstract getFile(file: string): Promise<Buffer>;
  /** Succeeds if the file does not exist. */
  abstract deleteFile(file: string): Promise<void>;
  abstract listFiles(prefix: string): Promise<string[]>;
}

/** A digest, so that a key can neither choose a path nor be read from one. */
export const getFilePrefix = (key: string): string => hash('sha256', key).replace(/^.../, '$&/');

/** Deployments may share a store. A name of 0.1.0 has no deployment id, so only Redis can tell whose file it is. */
export const getOwnFilePrefix = (key: string, deploymentId: string): string => `${getFilePrefix(key)}-${deploymentId}-`;

export const createFileName = (key: string, deploymentId: string): string =>
  `${getOwnFilePrefix(key, deploymentId)}${randomUUID()}.ndjson.gz`;
