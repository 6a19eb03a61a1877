import { Copy } from 'lucide-react';
import type { ReactNode } from 'react';
import { TokenAdvice } from '../access/sign-in.tsx';
import { IconButton } from '../components/controls.tsx';
import { Link } from '../components/link.tsx';
import { useApi } from '../lib/api.ts';
import { copyText } from '../lib/clipboard.ts';
import { useTitle } from '../lib/hooks.ts';

function Command({ text }: { text: string }): ReactNode {
  return (
    <div className="command">
      <pre>{text}</pre>
      <IconButton icon={Copy} label="Copy the command" className="quiet" onClick={() => copyText(text)} />
    </div>
  );
}

/** What an installation with no profiles shows. It gives way as soon as the first one is stored. */
export function Welcome(): ReactNode {
  useTitle('Connect a JVM');
  useApi('types', {}, { refetchInterval: 2000 });
  const server = `${location.hostname}:4041`;
  return (
    <article className="card welcome">
      <h1>Connect your first JVM</h1>
      <p className="muted">
        No profile has arrived yet. A JVM sends one every ten seconds, and this page changes as soon as the first is
        here.
      </p>
      <TokenAdvice />
      <h2>Profile one command</h2>
      <Command text={`fleetflame run --service my-app --server ${server} -- java -jar my-app.jar`} />
      <h2>Or profile a host's JVMs for good</h2>
      <p className="muted">Run the daemon once on the host, and start each JVM with the agent.</p>
      <Command text={`fleetflame agent --server ${server}`} />
      <Command text={'java -agentpath:"$(fleetflame agent-path)"=service=my-app -jar my-app.jar'} />
      <h2>Or import a profile that you have</h2>
      <p className="muted">Drop a JFR recording, a pprof profile or collapsed text on this page, or run:</p>
      <Command text={`fleetflame import recording.jfr --service my-app --url ${location.origin}`} />
      <p className="muted">
        4041 is the server's default <code>--grpc-port</code>. If a JVM does not show up,{' '}
        <Link to="/agents" className="underlined">
          Agents
        </Link>{' '}
        says why.
      </p>
    </article>
  );
}
