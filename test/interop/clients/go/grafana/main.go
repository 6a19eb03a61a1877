// Calls a server through the client that Grafana and Alloy use, and prints the answer as JSON.
//
//	grafana URL METHOD REQUEST_AS_JSON
package main

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"connectrpc.com/connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func call[Request, Response any](
	method func(context.Context, *connect.Request[Request]) (*connect.Response[Response], error),
) {
	request := new(Request)
	if err := protojson.Unmarshal([]byte(os.Args[3]), any(request).(proto.Message)); err != nil {
		panic(err)
	}
	response, err := method(context.Background(), connect.NewRequest(request))
	if err != nil {
		fmt.Printf(`{"error": %q}`, err)
		return
	}
	fmt.Print(protojson.Format(any(response.Msg).(proto.Message)))
}

func main() {
	querier := querierv1connect.NewQuerierServiceClient(http.DefaultClient, os.Args[1])
	switch os.Args[2] {
	case "ProfileTypes":
		call(querier.ProfileTypes)
	case "LabelNames":
		call(querier.LabelNames)
	case "LabelValues":
		call(querier.LabelValues)
	case "Series":
		call(querier.Series)
	case "GetProfileStats":
		call(querier.GetProfileStats)
	case "SelectSeries":
		call(querier.SelectSeries)
	case "SelectMergeStacktraces":
		call(querier.SelectMergeStacktraces)
	case "SelectMergeSpanProfile":
		call(querier.SelectMergeSpanProfile)
	case "SelectMergeProfile":
		call(querier.SelectMergeProfile)
	case "Diff":
		call(querier.Diff)
	case "Push":
		call(pushv1connect.NewPusherServiceClient(http.DefaultClient, os.Args[1], connect.WithSendGzip()).Push)
	default:
		panic("unknown method")
	}
}
