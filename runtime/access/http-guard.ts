import type { TLSSocket } from 'node:tls';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Grant } from '../../profile/access.ts';
import { UserError } from '../../profile/errors.ts';
import { refuseCrossSite, refuseRebinding, tokenInCookie } from './browsers.ts';
import type { Gate } from './gate.ts';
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
export function guardRoutes(app: FastifyInstance, { keyring, tls, host, insecure, publicUrl }: Gate): void {
  const ownNames = [host.toLowerCase(), ...(publicUrl ? [new URL(publicUrl).hostname] : [])];
  app.decorateRequest('grant');
  app.addHook('onRequest', async (request, reply) => {
    reply.headers(SAFETY_HEADERS);
    const access = request.is404 ? 'public' : (request.routeOptions.config.access ?? FLEET_ADMIN);
    if (access === 'probe') return;
    if (tls?.needsClientCertificate) checkClientCertificate(request);
    if (access === 'public') return;
    reply.header('cache-control', 'no-store');
    refuseCrossSite(request, publicUrl);
    if (keyring.isOpen && !insecure) refuseRebinding(request, ownNames);
    request.grant = await keyring.authenticate(tokenIn(request.headers.authorization) ?? tokenInCookie(request));
    authorise(request.grant, access);
  });
}
