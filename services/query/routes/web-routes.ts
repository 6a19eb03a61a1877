import fastifyStatic from '@fastify/static';
import type { Api } from '../../../runtime/http.ts';
import { packagePath } from '../../../runtime/package.ts';

const CONTENT_SECURITY_POLICY =
  "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'";

/** Serves the dashboard. Any path that is neither the API's nor a file's is one of its pages. */
export async function addWebRoutes(app: Api): Promise<void> {
  app.addHook(
    'onRequest',
    async (_request, reply) => void reply.header('content-security-policy', CONTENT_SECURITY_POLICY),
  );
  await app.register(fastifyStatic, { root: packagePath('dist', 'web'), serve: false });
  app.get<{ Params: { '*': string } }>(
    '/*',
    { config: { access: 'public' }, schema: { hide: true } },
    ({ params: { '*': path } }, reply) => {
      if (/^api(\/|$)/.test(path)) return reply.callNotFound();
      return reply.sendFile(/^assets\/|^[^/]+\.\w+$/.test(path) ? path : 'index.html');
    },
  );
}
