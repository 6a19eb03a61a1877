import { useMutation, useQuery } from '@tanstack/react-query';
import { LogOut } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { isWithin, type ServiceLimit } from '../../profile/access.ts';
import type { Session, SessionKey } from '../../services/query/api/tokens-schema.ts';
import { IconButton } from '../components/controls.tsx';
import { ApiError, apiUrl, isUnauthenticated, queryClient, request, SESSION_KEY } from '../lib/api.ts';
import { keepKey, keyHeaders } from './key.ts';
import './sign-in.css';

const SESSION_URL = apiUrl('session');
const RETRY_MS = 2000;

function useSession(): { session?: Session | null; isFetched: boolean } {
  const { data, isFetched } = useQuery({
    queryKey: SESSION_KEY,
    queryFn: () =>
      request<Session>(SESSION_URL).catch((error) => (isUnauthenticated(error) ? null : Promise.reject(error))),
    retryOnMount: false,
    refetchInterval: ({ state }) => state.data === undefined && RETRY_MS,
  });
  return { session: data, isFetched };
}

/** A fresh page keeps nothing that the last token was shown. */
const reload = (): void => location.reload();

async function signIn(text: string): Promise<void> {
  const token = text.trim();
  if (!/^[ -~]+$/.test(token)) throw new ApiError('This is not a token. Copy it again, with nothing around it.', 400);
  keepKey((await request<SessionKey>(SESSION_URL, { method: 'POST', token })).key);
  await request(SESSION_URL).catch(() => {
    throw new ApiError('The token is good, but the browser did not keep its cookie. Allow cookies for this site.', 400);
  });
}

/** The cookie is of no use without its key, so this works whether or not the server answers. */
function signOut(): void {
  request(SESSION_URL, { method: 'DELETE' }).catch(() => {});
  keepKey('');
  void queryClient.cancelQueries();
  queryClient.setQueryData(SESSION_KEY, null);
}

function SignIn(): ReactNode {
  const [token, setToken] = useState('');
  // A key that is left over was once good.
  const [wasSignedIn] = useState(() => Object.keys(keyHeaders()).length > 0);
  const { mutate, error, isPending } = useMutation({ mutationFn: signIn, onSuccess: reload });
  return (
    <main className="sign-in">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          mutate(token);
        }}
      >
        <h1>
          <img src="/logo.svg" alt="" /> Sign in to Fleetflame
        </h1>
        {wasSignedIn && <p role="status">You are signed out: your token was revoked, or your sign-in has expired.</p>}
        <label>
          Token
          <input
            type="password"
            autoComplete="current-password"
            required
            ref={(input) => input?.focus()}
            aria-invalid={error !== null}
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </label>
        {error && <p role="alert">{error.message}</p>}
        <button type="submit" className="primary" disabled={isPending}>
          Sign in
        </button>
        <p>
          An admin can make you one with <code>fleetflame token create --name NAME --scope read</code>
        </p>
      </form>
    </main>
  );
}

/** Shows its children unless the server wants a token. Any other failure is theirs to show. */
export function SignedIn({ children }: { children: ReactNode }): ReactNode {
  const { session, isFetched } = useSession();
  if (session === null) return <SignIn />;
  return isFetched && children;
}

/** The services that the token is limited to, or null for all. */
export function useOwnServices(): ServiceLimit {
  return useSession().session?.services ?? null;
}

/** Shows a control only once the token is known to be an admin's, and to cover `service`. */
export function ForAdmins({ service, children }: { service?: string; children: ReactNode }): ReactNode {
  const { session } = useSession();
  return session?.scope === 'admin' && (service === undefined || isWithin(session.services, service)) && children;
}

/** What the commands of the welcome page need on a server with tokens. */
export function TokenAdvice(): ReactNode {
  if (useSession().session?.isOpen !== false) return null;
  return (
    <p className="muted">
      These commands need an ingest token in <code>FLEETFLAME_TOKEN</code>. If the server's gRPC port has TLS, add{' '}
      <code>--tls</code> beside <code>--server</code>.
    </p>
  );
}

export function SignOut(): ReactNode {
  const { session } = useSession();
  if (!session || session.isOpen) return null;
  const { name, scope, services } = session;
  return (
    <IconButton
      icon={LogOut}
      label={`Sign out ${name} (${scope}, ${services?.join(', ') ?? 'all services'})`}
      className="quiet"
      onClick={signOut}
    />
  );
}
