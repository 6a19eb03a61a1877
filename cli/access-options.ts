import type { Command } from 'commander';
import { httpUrl } from '../profile/control/settings.ts';

function withCredentials(command: Command, scope: string): Command {
  return command
    .option('--token <token>', `a token with the scope ${scope}; its variable keeps it out of process lists`)
    .option('--tls-ca <file>', "trust this authority for the server's certificate, in place of the system's")
    .option('--tls-cert <file>', 'a client certificate, for a server that asks for one')
    .option('--tls-key <file>', "that certificate's key");
}

/** For the daemon and `run`. */
export function withStreamAccess(command: Command): Command {
  return withCredentials(command, 'ingest').option('--tls', 'connect with TLS, as any of the TLS files implies');
}

/** For the commands that call the HTTP API. */
export function withApiAccess(command: Command, scope: string): Command {
  return withCredentials(command.option('--url <url>', 'the query service', httpUrl, 'http://127.0.0.1:4040'), scope);
}
