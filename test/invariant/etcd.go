package invariant

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// etcd is the JSON gateway of a testbed's etcd. It is only ever read.
type etcd struct {
	url    string
	client *http.Client
}

type keyValue struct {
	Key      []byte `json:"key"`
	Value    []byte `json:"value"`
	Revision int64  `json:"mod_revision,string"`
}

type keyRange struct {
	Key           []byte `json:"key"`
	End           []byte `json:"range_end,omitempty"`
	KeysOnly      bool   `json:"keys_only,omitempty"`
	Revision      int64  `json:"revision,omitempty,string"`
	StartRevision int64  `json:"start_revision,omitempty,string"`
}

// everyKey is etcd's notation for the whole key space. Every revision has an event there.
func everyKey() keyRange { return keyRange{Key: []byte{0}, End: []byte{0}} }

type event struct {
	Type string   `json:"type"`
	KV   keyValue `json:"kv"`
}

func (e etcd) post(ctx context.Context, path string, request any) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := e.client.Do(post)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		return nil, fmt.Errorf("etcd %s: %s: %s", path, response.Status, text)
	}
	return response.Body, nil
}

// read returns the keys of a range, and the store's newest revision.
func (e etcd) read(ctx context.Context, keys keyRange) ([]keyValue, int64, error) {
	body, err := e.post(ctx, "/v3/kv/range", keys)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = body.Close() }()
	var answer struct {
		Header struct {
			Revision int64 `json:"revision,string"`
		} `json:"header"`
		KVs []keyValue `json:"kvs"`
	}
	err = json.NewDecoder(body).Decode(&answer)
	return answer.KVs, answer.Header.Revision, err
}

// follow hands over all events after a revision, whole revisions at a time, until ctx ends.
func (e etcd) follow(ctx context.Context, after int64, handle func([]event)) error {
	keys := everyKey()
	keys.StartRevision = after + 1
	body, err := e.post(ctx, "/v3/watch", map[string]keyRange{"create_request": keys})
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	for decoder := json.NewDecoder(body); ; {
		var message struct {
			Result struct {
				Canceled bool    `json:"canceled"`
				Events   []event `json:"events"`
			} `json:"result"`
		}
		if err := decoder.Decode(&message); err != nil {
			return err
		}
		if message.Result.Canceled {
			return fmt.Errorf("etcd cancelled the watch from revision %d", after)
		}
		handle(message.Result.Events)
	}
}
