import { useMutation } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { Popover } from '../../components/popover.tsx';
import { apiUrl, download } from '../../lib/api.ts';
import { useSelection } from '../../lib/selection.ts';

const FORMATS = {
  pprof: 'pprof',
  speedscope: 'speedscope',
  collapsed: 'Collapsed stacks',
  csv: 'Function table (CSV)',
};

function Formats({ onSaved }: { onSaved(): void }): ReactNode {
  const selection = useSelection();
  const { mutate, error, isPending } = useMutation({
    mutationFn: (format: string) => download(apiUrl('export', { ...selection, format })),
    onSuccess: onSaved,
  });
  return (
    <div className="menu" aria-busy={isPending}>
      <p className="note">All that the query and range select</p>
      {Object.entries(FORMATS).map(([format, title]) => (
        <button key={format} type="button" disabled={isPending} onClick={() => mutate(format)}>
          {title}
        </button>
      ))}
      {error && (
        <p className="error" role="alert">
          {error.message}
        </p>
      )}
    </div>
  );
}

export function ExportMenu(): ReactNode {
  return (
    <Popover
      label="Export"
      button={
        <>
          <Download />
          Export
        </>
      }
    >
      {(close) => <Formats onSaved={close} />}
    </Popover>
  );
}
