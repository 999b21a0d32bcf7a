package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

// Relay makes a server on loopback seem far away. It delays TCP and nothing else,
// so it adds latency to handshakes and watch events too, limits no throughput, and
// takes little of the processor from a benchmark.
type Relay struct {
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// NewRelay listens on loopback, and connects each client to target.
func NewRelay(target string, roundTrip time.Duration) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Relay{listener: listener, stop: stop}
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.join(ctx, client, target, roundTrip) })
		}
	})
	return r, nil
}

// Addr is the host and port to connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Close cuts all connections, and returns when the relay has stopped.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.stop()
	r.running.Wait()
}

func (r *Relay) join(ctx context.Context, client net.Conn, target string, roundTrip time.Duration) {
	defer func() { _ = client.Close() }()
	time.Sleep(roundTrip) // TCP's own handshake
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	r.running.Go(func() { defer hangUp(); r.delay(ctx, server, client, roundTrip/2) })
	r.running.Go(func() { defer hangUp(); r.delay(ctx, client, server, roundTrip/2) })
	<-ctx.Done()
}

// delay copies until from has ended and all that it sent has arrived.
func (r *Relay) delay(ctx context.Context, to, from net.Conn, by time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 4096)
	r.running.Go(func() {
		defer close(inFlight)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			select {
			case inFlight <- packet{bytes.Clone(buffer[:n]), time.Now().Add(by)}:
			case <-ctx.Done():
				return
			}
		}
	})
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
