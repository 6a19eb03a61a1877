import {
  type Metadata,
  ServerCredentials,
  ServerInterceptingCall,
  type ServerInterceptor,
  status,
} from '@grpc/grpc-js';
import type { Grant } from '../../../profile/access.ts';
import type { UserError } from '../../../profile/errors.ts';
import type { Keyring } from '../../../runtime/access/keyring.ts';
import { type Access, authorise, FLEET_ADMIN, tokenIn } from '../../../runtime/access/needs.ts';
import type { ServerTls } from '../../../runtime/access/server-tls.ts';

const grants = new WeakMap<Metadata, Grant>();

/** For a call that needs a token. */
export function grantOf({ metadata }: { metadata: Metadata }): Grant {
  const grant = grants.get(metadata);
  if (!grant) throw new Error('The call has not been through the guard.');
  return grant;
}

/** Checks each call once, before any message is read, and ends it if its token is revoked. */
export function guardCalls(keyring: Keyring, accessByService: Record<string, Access>): ServerInterceptor {
  return ({ path }, call) => {
    const access = accessByService[path.split('/')[1]] ?? FLEET_ADMIN;
    if (typeof access === 'string') return new ServerInterceptingCall(call);
    let isOver = false;
    let unwatch: (() => void) | undefined;
    const refuse = ({ refusal, message: details }: UserError): void => {
      isOver = true;
      call.sendStatus({ code: refusal === 'forbidden' ? status.PERMISSION_DENIED : status.UNAUTHENTICATED, details });
    };
    const admit = async (metadata: Metadata): Promise<void> => {
      const token = tokenIn(metadata.get('authorization')[0]?.toString());
      const grant = await keyring.authenticate(token);
      authorise(grant, access);
      grants.set(metadata, grant);
      if (!isOver) unwatch = keyring.watch(token, grant, refuse);
    };
    return new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata: (metadata, next) => admit(metadata).then(() => isOver || next(metadata), refuse),
          // A client need not heed the end of its call.
          onReceiveMessage: (message, next) => isOver || next(message),
          onCancel: () => {
            isOver = true;
            unwatch?.();
          },
        }),
    });
  };
}

class RenewedCredentials extends ServerCredentials {
  constructor(tls: ServerTls) {
    super({ requestCert: tls.needsClientCertificate }, tls.pems);
    tls.onRenewed((pems) => this.updateSecureContextOptions(pems));
  }

  override _equals(other: ServerCredentials): boolean {
    return other === this;
  }
}

export function serverCredentials(tls?: ServerTls): ServerCredentials {
  return tls ? new RenewedCredentials(tls) : ServerCredentials.createInsecure();
}
