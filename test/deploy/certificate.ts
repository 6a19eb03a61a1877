import { join } from 'node:path';
import { execute } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';

/** The paths of a self-signed certificate and its key, for names such as `DNS:query` or `IP:127.0.0.1`. */
export async function certificateFor(...names: string[]): Promise<{ cert: string; key: string }> {
  const folder = temporaryFolder();
  const [cert, key] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
  await execute('openssl', [
    ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '2'],
    ...['-subj', '/CN=test', '-addext', `subjectAltName=${names.join(',')}`, '-out', cert, '-keyout', key],
  ]);
  return { cert, key };
}
