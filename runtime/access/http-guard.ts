import type { TLSSocket } from 'node:tls';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Grant } from '../../profile/access.ts';
import { UserError } from '../../profile/errors.ts';
import { refuseCrossSite, refuseRebinding, tokenInSession } from './browsers.ts';
import type { Gate } from './gate.ts';
import { CHALLENGE_HEADER, KEY_HEADER, PROOF_HEADER } from './local-key.ts';
import { type Access, authorise, FLEET_ADMIN, tokenIn } from './needs.ts';

declare module 'fastify' {
  interface FastifyContextConfig {
    access?: Access;
  }
  interface FastifyRequest {
    /** Set on every route that needs a token. */
    grant: Grant;
  }
}

const SAFETY_HEADERS = {
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
};

const MISSING_LOCAL_KEY =
  'This needs the local key, which the server makes at each start. In a browser, open the link that the server printed. Run commands as the user who started it, or give the key from that link with --token or as "Authorization: Bearer KEY".';

/** The handshake lets anyone in, since probes have no certificate. */
function checkClientCertificate(request: FastifyRequest): void {
  const socket = request.socket as TLSSocket;
  // Node takes a resumed TLS 1.3 session for authorised even if it began with no certificate.
  if (socket.authorized && socket.getPeerX509Certificate()) return;
  throw new UserError(
    'This server needs a client certificate signed by its --tls-client-ca. Give one with --tls-cert and --tls-key.',
    'forbidden',
  );
}

/** Checks each request against its route's `config.access`, before its body is read. */
export function guardRoutes(app: FastifyInstance, { keyring, localKey, tls, host, insecure, publicUrl }: Gate): void {
  const ownNames = [host.toLowerCase(), ...(publicUrl ? [new URL(publicUrl).hostname] : [])];
  app.decorateRequest('grant');
  app.addHook('onRequest', async (request, reply) => {
    reply.headers(SAFETY_HEADERS);
    const access = request.is404 ? 'public' : (request.routeOptions.config.access ?? FLEET_ADMIN);
    const { headers, socket } = request;
    const challenge = headers[CHALLENGE_HEADER];
    if (challenge && keyring.isOpen) {
      const endpoint = { address: socket.localAddress ?? '', port: socket.localPort ?? 0 };
      reply.header(PROOF_HEADER, localKey.prove(String(challenge), endpoint));
    }
    if (access === 'probe') return;
    if (tls?.needsClientCertificate) checkClientCertificate(request);
    if (access === 'public') return;
    reply.header('cache-control', 'no-store');
    refuseCrossSite(request, publicUrl);
    const token = tokenIn(headers.authorization);
    if (keyring.isOpen && !insecure) {
      refuseRebinding(request, ownNames);
      const hasKey = (): boolean => localKey.matches(token) || localKey.matches(headers[KEY_HEADER]?.toString());
      if (access.needsLocalKey && !hasKey()) throw new UserError(MISSING_LOCAL_KEY, 'forbidden');
    }
    request.grant = await keyring.authenticate(token ?? tokenInSession(request));
    authorise(request.grant, access);
  });
}
