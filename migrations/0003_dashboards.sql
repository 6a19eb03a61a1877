create table dashboards (
  id text primary key,
  -- A save names the revision that it began from, and is refused if that is no longer this one.
  revision integer not null default 1,
  updated_ms bigint not null default extract(epoch from now()) * 1000,
  -- As services/query/api/dashboards.ts describes it, with its own format version.
  document jsonb not null
);

insert into dashboards (id, document) values ('cpu', '{
  "formatVersion": 1,
  "title": "CPU at a glance",
  "from": "now-15m",
  "to": "now",
  "variables": [
    {"label": "service_name", "value": ""},
    {"label": "version", "value": ""},
    {"label": "host", "value": ""}
  ],
  "panels": [
    {"id": "cores", "kind": "figure", "title": "Average CPU", "query": "cpu", "figure": "rate", "x": 0, "y": 0, "w": 3, "h": 3},
    {"id": "time", "kind": "figure", "title": "CPU time", "query": "cpu", "figure": "total", "x": 3, "y": 0, "w": 3, "h": 3},
    {"id": "jvms", "kind": "figure", "title": "Reporting", "query": "cpu", "figure": "jvms", "x": 6, "y": 0, "w": 3, "h": 3},
    {"id": "samples", "kind": "figure", "title": "Samples", "query": "cpu", "figure": "samples", "x": 9, "y": 0, "w": 3, "h": 3},
    {"id": "services", "kind": "timeline", "title": "Cores by service", "query": "cpu", "splitBy": "service_name", "x": 0, "y": 3, "w": 6, "h": 6},
    {"id": "pools", "kind": "timeline", "title": "Cores by thread pool", "query": "cpu", "splitBy": "__pool__", "x": 6, "y": 3, "w": 6, "h": 6},
    {"id": "stacks", "kind": "flamegraph", "title": "Where CPU goes", "query": "cpu", "x": 0, "y": 9, "w": 7, "h": 12},
    {"id": "functions", "kind": "table", "title": "Costliest functions", "query": "cpu", "x": 7, "y": 9, "w": 5, "h": 12},
    {"id": "versions", "kind": "timeline", "title": "Cores by version", "query": "cpu", "splitBy": "version", "x": 0, "y": 21, "w": 6, "h": 6},
    {"id": "hosts", "kind": "timeline", "title": "Cores by host", "query": "cpu", "splitBy": "host", "x": 6, "y": 21, "w": 6, "h": 6}
  ]
}');
