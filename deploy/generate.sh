#!/usr/bin/env bash
# Copies crds/ into the chart, and renders the chart into deploy/operator/. With --check, only fails on drift.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")/.."

case ${1:-} in
  "" | --check) ;;
  *) echo "usage: $0 [--check]" >&2; exit 2 ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chart=charts/xxl-operator
out=$work/deploy/operator
header="# Generated from $chart by deploy/generate.sh."

mkdir -p "$work/charts" "$out"
cp -R $chart "$work/charts/"
rm -rf "${work:?}/$chart/files/crds"
mkdir "$work/$chart/files/crds"
cp crds/*.yaml "$work/$chart/files/crds/"

helm template xxl-operator "$work/$chart" --namespace xxl-system --kube-version 1.34.0 --output-dir "$work/rendered" >/dev/null
for file in "$work"/rendered/xxl-operator/templates/*.yaml; do
  # Helm does not manage these objects, and its versions differ in the blank lines around each.
  awk -v header="$header" '
    NR == 1 { print header; next }
    /^# Source: / || /app.kubernetes.io\/managed-by: Helm$/ { next }
    /^$/ { blanks = blanks "\n"; next }
    { if ($0 != "---") printf "%s", blanks; blanks = ""; print }
  ' "$file" >"$out/${file##*/}"
done

cat >"$out/namespace.yaml" <<YAML
$header
apiVersion: v1
kind: Namespace
metadata:
  name: xxl-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
YAML

{
  printf '%s\n' "$header" "apiVersion: kustomize.config.k8s.io/v1beta1" "kind: Kustomization" "resources:"
  for file in "$out"/*.yaml; do echo "  - operator/${file##*/}"; done
  # Without this, an overlay's `images` would change the operator's image and miss the sidecar's.
  printf '%s\n' "configurations:" "  - kustomize-images.yaml"
} >"$work/deploy/kustomization.yaml"

for path in $chart/files/crds deploy/operator deploy/kustomization.yaml; do
  if [[ ${1:-} == --check ]]; then
    diff -ru "$path" "$work/$path" || { echo "$path is out of date: run deploy/generate.sh" >&2; exit 1; }
  else
    rm -rf "$path"
    cp -R "$work/$path" "$path"
  fi
done
