import { useMutation } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import type { TimeRange } from '../../../profile/time.ts';
import type { ExportQuery } from '../../../services/query/api/export-schema.ts';
import { useGrouping } from '../../components/function-table.tsx';
import { Popover } from '../../components/popover.tsx';
import { apiUrl, download } from '../../lib/api.ts';
import { apiTime } from '../../lib/clock.ts';
import { formatRange } from '../../lib/format.ts';
import { useParameter } from '../../lib/location.ts';
import type { Selection } from '../../lib/use-selection.ts';

const FORMATS: Record<ExportQuery['format'], string> = {
  html: 'Web page (HTML)',
  pprof: 'pprof',
  speedscope: 'speedscope',
  collapsed: 'Collapsed stacks',
  csv: 'Function table (CSV)',
};

interface ExportProps {
  selection: Selection;
  /** The range on screen, once there is one. A relative range has moved on since. */
  drawn: TimeRange | undefined;
}

function Formats({ selection, drawn, onSaved }: ExportProps & { onSaved(): void }): ReactNode {
  const range = drawn && { from: apiTime(drawn.fromMs), to: apiTime(drawn.toMs) };
  const threads = useParameter('threads') !== '0';
  const by = useGrouping();
  const { mutate, error, isPending, variables } = useMutation({
    mutationFn: (format: string) =>
      download(apiUrl('export', { ...selection, ...range, threads, format, by: format === 'csv' ? by : undefined })),
    onSuccess: onSaved,
  });
  return (
    <div className="menu" aria-busy={isPending}>
      <p className="note">
        {drawn ? `This selection, ${formatRange(drawn)}` : 'There is nothing to export until the timeline is drawn.'}
      </p>
      {Object.entries(FORMATS).map(([format, title]) => (
        <button key={format} type="button" disabled={isPending || !drawn} onClick={() => mutate(format)}>
          {title}
          {isPending && format === variables && <span className="muted">Preparing…</span>}
        </button>
      ))}
      {error && (
        <p className="error" role="alert">
          Nothing was exported. {error.message}
        </p>
      )}
    </div>
  );
}

export function ExportMenu(props: ExportProps): ReactNode {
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
      {(close) => <Formats {...props} onSaved={close} />}
    </Popover>
  );
}
