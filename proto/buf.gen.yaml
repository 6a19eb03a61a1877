version: v2
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: proto/gen
    opt: [target=ts, import_extension=ts, json_types=true]
