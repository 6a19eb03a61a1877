export const EXPORT_FORMATS = ['collapsed', 'pprof', 'speedscope', 'csv', 'html'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export const EXPORT_FILES: Record<ExportFormat, { contentType: string; extension: string }> = {
  collapsed: { contentType: 'text/plain; charset=utf-8', extension: 'collapsed' },
  pprof: { contentType: 'application/octet-stream', extension: 'pb.gz' },
  speedscope: { contentType: 'application/json', extension: 'speedscope.json' },
  csv: { contentType: 'text/csv; charset=utf-8', extension: 'csv' },
  html: { contentType: 'text/html; charset=utf-8', extension: 'html' },
};
