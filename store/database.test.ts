import { expect, test } from 'vitest';
import { connect } from './database.ts';

test('a TLS file that cannot be read is explained without its path, which may be a key', () => {
  expect(() => connect({ url: 'postgres://app@127.0.0.1/app?sslkey=s3cret' })).toThrow(
    /^A TLS file in DATABASE_URL cannot be read \(ENOENT\)(?!.*s3cret)/,
  );
});
