package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Mode says how much of Kubernetes runs.
type Mode string

// The modes.
const (
	// Bare is etcd and the API server: nothing writes status or collects garbage.
	Bare Mode = "bare"
	// Sim adds the controllers, the scheduler and a simulated node without logs.
	Sim Mode = "sim"
	// Real has a kubelet instead. It is reachable only under make test-real.
	Real Mode = "real"
)

// Cluster is one user's way into a running testbed. It is safe for concurrent use.
type Cluster struct {
	// Dir holds the cluster's logs, and kubectl and helm in Dir/bin.
	Dir  string
	Mode Mode
	// Kubeconfig is the path of a file that says the same as [Cluster.Config].
	Kubeconfig string
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	config *rest.Config
}

// Config returns a copy of the client configuration. It has no rate limit.
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Start brings a cluster up in the new directory dir. It goes down by itself if
// this process dies. Tests use [Shared] or [Private] instead.
func Start(dir string, mode Mode) (*Cluster, error) {
	if mode == Real {
		return nil, errors.New("a real node has a network of its own: use 'hack/testbed/cluster run real'")
	}
	if err := script("up", dir, string(mode)); err != nil {
		return nil, err
	}
	c, err := Open(dir)
	if err != nil {
		return nil, errors.Join(err, script("down", dir))
	}
	return c, nil
}

// Open connects to the cluster in dir, which hack/testbed/cluster must have made.
func Open(dir string) (*Cluster, error) {
	if mark, _ := os.ReadFile(filepath.Join(dir, "testbed")); string(mark) != "planrun testbed\n" {
		return nil, fmt.Errorf("%s was not made by 'hack/testbed/cluster up'", dir)
	}
	mode, err := os.ReadFile(filepath.Join(dir, "mode"))
	if err != nil {
		return nil, err
	}
	c := Cluster{Dir: dir, Mode: Mode(strings.TrimSpace(string(mode)))}
	return c.Through(filepath.Join(dir, "kubeconfig"))
}

// Through returns the same cluster as reached with another kubeconfig, such as a proxy's.
func (c *Cluster) Through(kubeconfig string) (*Cluster, error) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", kubeconfig, err)
	}
	if !strings.HasPrefix(config.Host, "https://127.0.0.1:") {
		return nil, fmt.Errorf("%s points at %s, and a testbed is on loopback", kubeconfig, config.Host)
	}
	config.QPS = -1
	other := &Cluster{Dir: c.Dir, Mode: c.Mode, Kubeconfig: kubeconfig, config: config}
	quiet := other.Config()
	quiet.WarningHandler = rest.NoWarnings{}
	quiet.UserAgent = "testbed"
	if other.Client, err = kubernetes.NewForConfig(quiet); err != nil {
		return nil, err
	}
	if other.Dynamic, err = dynamic.NewForConfig(quiet); err != nil {
		return nil, err
	}
	return other, nil
}

// WriteKubeconfig saves the host, authority and token of config.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "testbed"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: config.Host, CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData,
		}},
	}, path)
}

// Stop ends a cluster from [Start], and removes its directory.
func (c *Cluster) Stop() error { return script("down", c.Dir) }

// RestartAPIServer kills the API server, and returns when a new one is ready on
// the same port. The cluster must be a [Private] one.
func (c *Cluster) RestartAPIServer() error {
	if c.Dir == os.Getenv("PLANRUN_TESTBED") || process != nil && c.Dir == filepath.Join(process.scratch, "cluster") {
		return errors.New("other tests use this cluster: restart a testbed.Private one")
	}
	return script("restart-apiserver", c.Dir)
}

func script(args ...string) error {
	root, err := findRoot()
	if err != nil {
		return err
	}
	// The first start builds etcd and kwok.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(root, "hack", "testbed", "cluster"), args...)
	cmd.Env = append(os.Environ(), "TESTBED_OWNER="+strconv.Itoa(os.Getpid()))
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cluster %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}
