import { lookup } from 'node:dns/promises';
import { BlockList } from 'node:net';
import { messageOf, UserError } from '../../profile/errors.ts';
import type { Log } from '../log.ts';
import type { Keyring } from './keyring.ts';
import type { LocalKey } from './local-key.ts';
import type { ServerTls } from './server-tls.ts';

/** All that decides who reaches a server, over HTTP and gRPC alike. */
export interface Gate {
  keyring: Keyring;
  /** While there are no tokens, what an admin must show. */
  localKey: LocalKey;
  tls?: ServerTls;
  /** The address that it listens on. */
  host: string;
  /** It may run without tokens on any address, under any name, and with no local key. */
  insecure?: boolean;
  publicUrl?: string;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

async function isLoopback(host: string): Promise<boolean> {
  // To listen, no name is every address.
  if (host === '') return false;
  const addresses = await lookup(host, { all: true }).catch((error) => {
    throw new UserError(`--host ${host} is not an address (${messageOf(error)}). Use one such as 127.0.0.1.`);
  });
  return addresses.every(({ address, family }) => LOOPBACK.check(address, family === 6 ? 'ipv6' : 'ipv4'));
}

/** Refuses to be open to a network by accident. */
export async function checkExposure({ keyring, tls, host, insecure }: Omit<Gate, 'localKey'>, log: Log): Promise<void> {
  if (await isLoopback(host)) return;
  if (keyring.isOpen && !insecure) {
    throw new UserError(
      `With no tokens, anyone who reaches ${host} could read, change and delete everything. Set --admin-token, make a token with "fleetflame token create", or add --insecure.`,
    );
  }
  if (keyring.isOpen) log.warn({ host }, 'there are no tokens: whoever reaches this address is an admin');
  else if (!tls) log.warn({ host }, 'tokens travel unencrypted: set --tls-cert, unless a proxy or mesh encrypts them');
}
