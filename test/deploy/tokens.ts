import { randomBytes } from 'node:crypto';

const token = () => randomBytes(24).toString('hex');

/** Made as docs/deploy.md makes them. */
export const TOKENS = { admin: token(), ingest: token(), read: token() };
export const AS_READER = { authorization: `Bearer ${TOKENS.read}` };
