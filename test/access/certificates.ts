import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { temporaryFolder } from '../support/process.ts';

export interface Identity {
  tlsCert: string;
  tlsKey: string;
}

/** Makes a certificate for `names`. With no `issuer` it is an authority. */
export function certificate(issuer?: Identity, names = 'IP:127.0.0.1'): Identity {
  const folder = temporaryFolder();
  const [tlsCert, tlsKey] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', tlsKey];
  const issued = issuer
    ? [
        '-CA',
        issuer.tlsCert,
        '-CAkey',
        issuer.tlsKey,
        '-addext',
        `subjectAltName=${names}`,
        '-addext',
        'basicConstraints=CA:FALSE',
      ]
    : [];
  const subject = `/CN=${folder.slice(-6)}`;
  execFileSync('openssl', ['req', '-x509', ...key, ...issued, '-subj', subject, '-days', '2', '-out', tlsCert], {
    stdio: 'pipe',
  });
  return { tlsCert, tlsKey };
}
