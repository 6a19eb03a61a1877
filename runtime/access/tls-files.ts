import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createSecureContext, rootCertificates } from 'node:tls';
import { messageOf, UserError } from '../../profile/errors.ts';

/** PEM texts, as Node's TLS takes them. */
export interface Pems {
  cert?: string;
  key?: string;
  ca?: string;
}

/** The flags of daemons and of the API's clients. */
export interface ClientTlsFiles {
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
}

/** Debian's and Alpine's, Red Hat's, and SUSE's. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
];

function explained<Result>(fault: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new UserError(`${fault} (${messageOf(error)}).`);
  }
}

/** The error leaves out the path, which may be a key that was given in place of one. */
function readPem(flag: string, path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new UserError(`The file of ${flag} cannot be read (${code}). Give the path of a PEM file, not its content.`);
  }
}

export function readAuthority(flag: string, path: string): string {
  const pem = readPem(flag, path);
  // Node would take any text, and then trust nobody.
  explained(`${flag} ${path} holds no certificate in PEM form`, () => new X509Certificate(pem));
  return pem;
}

export function readIdentity({ tlsCert, tlsKey }: ClientTlsFiles): Pems {
  if (!tlsCert && !tlsKey) return {};
  if (!tlsCert || !tlsKey) throw new UserError('--tls-cert and --tls-key go together. Give both.');
  const pems = { cert: readAuthority('--tls-cert', tlsCert), key: readPem('--tls-key', tlsKey) };
  explained(`--tls-key ${tlsKey} is not the key of ${tlsCert}, in PEM form with no passphrase`, () =>
    createSecureContext(pems),
  );
  return pems;
}

/** Node by itself knows only public authorities, and not those that a company adds to its hosts. */
function systemAuthorities(): string {
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const read = (path?: string): string => (path && existsSync(path) ? readFileSync(path, 'utf8') : '');
  const system = read(SSL_CERT_FILE ?? SYSTEM_BUNDLES.find(existsSync)) || rootCertificates.join('\n');
  return `${system}\n${read(NODE_EXTRA_CA_CERTS)}`;
}

export function readClientPems(files: ClientTlsFiles): Pems {
  return { ...readIdentity(files), ca: files.tlsCa ? readAuthority('--tls-ca', files.tlsCa) : systemAuthorities() };
}

/** By a socket's error code: whether the server answered in plain text. */
export function isNotTls(code: string): boolean {
  return /^ERR_SSL_(WRONG_VERSION|PACKET_LENGTH)/.test(code);
}

/** The same: whether a certificate was not trusted. */
export function isCertificateFailure(code: string): boolean {
  return /CERT|SIGNATURE/.test(code);
}
