# shellcheck shell=bash
# Finds or installs the programs that the testbed and the linter need. Sourced, not run.
# A recent enough program on PATH wins; the others are kept in $tools.
tools=${TESTBED_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/planrun-testbed}
tools_source=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)

kubernetes_version=1.34.3
helm_version=4.2.0
helm3_version=3.19.0
kwok_version=v0.7.0

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

programs() { # programs MODE
  echo etcd kube-apiserver kubectl helm helm3
  case $1 in
    sim) echo kube-controller-manager kube-scheduler kwok ;;
    real) echo kube-controller-manager kube-scheduler kubelet ;;
  esac
}

# An old etcd cannot serve streaming lists, Helm 3 has no server-side apply, and kubectl
# must be within one minor version of the server.
is_recent() { # is_recent PROGRAM PATH
  case $1 in
    etcd) [[ ! $("$2" --version) =~ Version:\ 3\.[0-5]\. ]] ;;
    helm) [[ $("$2" version --short) != v[23].* ]] ;;
    kubectl) [[ $(KUBECONFIG=/dev/null "$2" version --client) =~ v1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 33)) ;;
  esac
}

locate() { # locate PROGRAM
  local path
  for path in "$(command -v "$1")" "$tools/bin/$1" "$tools/k8s/bin/$1"; do
    if [[ $path == /* && -x $path ]] && { [[ $path == "$tools"/* ]] || is_recent "$1" "$path"; }; then
      echo "$path"
      return
    fi
  done
  return 1
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

conda_create() { # conda_create DIR PACKAGE...
  local prefix=$1
  shift
  echo "installing $* into $prefix" >&2
  rm -rf "$prefix"
  "$(conda_client)" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 || {
    rm -rf "$prefix"
    die "could not install $*"
  }
}

# Runs a command while no other installer does. The lock of a killed one is taken over.
locked() (
  mkdir -p "$tools"
  if have flock; then
    exec 9>"$tools/lock"
    flock 9
  else
    until ln -s $$ "$tools/holder" 2>/dev/null; do
      holder=$(readlink "$tools/holder") || continue
      kill -0 "$holder" 2>/dev/null || rm -f "$tools/holder"
      sleep 1
    done
    trap 'rm -f "$tools/holder"' EXIT
  fi
  "$@"
)

install_programs() { # install_programs MODE
  local program packages=("kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" "kubernetes-helm=$helm_version")
  [[ $(uname) != Linux ]] || packages+=("kubernetes-node=$kubernetes_version")
  for program in $(programs "$1"); do
    [[ $program == kube* || $program == helm ]] || continue
    locate "$program" >/dev/null && continue
    conda_client >/dev/null ||
      die "no recent $program is on PATH, and there is no micromamba, mamba or conda to install it with.
Install one of those three, or put these on PATH: $(programs "$1" | tr ' ' '\n' | grep -E '^(kube|helm)' | xargs)"
    conda_create "$tools/k8s" "${packages[@]}"
  done
  locate helm3 >/dev/null || install_helm3
  locate etcd >/dev/null || go_install etcd -C "$tools_source/etcd" .
  [[ $1 != sim ]] || locate kwok >/dev/null || go_install kwok "sigs.k8s.io/kwok/cmd/kwok@$kwok_version"
  [[ $1 != real ]] || install_runtime
}

# Releases must also take turns with Helm 3, whose program has the same name as Helm 4's.
install_helm3() {
  conda_client >/dev/null || die "helm3 is not on PATH, and there is no micromamba, mamba or conda to install it with"
  conda_create "$tools/helm3" "kubernetes-helm=$helm3_version"
  mkdir -p "$tools/bin"
  ln -sf "$tools/helm3/bin/helm" "$tools/bin/helm3"
}

go_install() { # go_install PROGRAM ARGUMENT...
  local program=$1
  shift
  have go || die "$program is not on PATH, and there is no Go to build it with"
  echo "building $program into $tools/bin (a few minutes, once)" >&2
  GOBIN=$tools/bin GOFLAGS=-buildvcs=false go install "$@" >&2
}

install_runtime() {
  have containerd && have runc && have ip && have iptables && have dnsmasq && [[ -x /usr/lib/cni/bridge && -x /bin/busybox ]] && return
  local packages=(containerd runc containernetworking-plugins busybox-static dnsmasq-base iproute2 iptables)
  have apt-get || die "a real node needs Debian's packages ${packages[*]}"
  { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"; } >&2
}

install_tools() { # install_tools MODE
  have openssl || die "openssl is not on PATH"
  locked install_programs "$1"
}
