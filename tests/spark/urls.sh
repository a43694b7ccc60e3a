#!/usr/bin/env bash
# The driver lists and fetches URLs on a mock file system, whose paths lack the host as FTP's and HDFS's do. No JVM runs.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

if ! python3 -c 'import importlib.util as u, sys; sys.exit(not (u.find_spec("pyspark") and u.find_spec("fsspec")))'; then
	skip "URLs" "pyspark or fsspec is not installed"
	finish
fi

mkdir -p one-8020/logs/{day=1,_temporary,.staging} two-21/logs one-8020/delta/_delta_log
echo first >one-8020/logs/day=1/a.log
echo second >two-21/logs/a.log
touch one-8020/logs/{_SUCCESS,.a.log.crc,_temporary/b.log,.staging/c.log} one-8020/delta/_delta_log/0.json

cat >list.py <<'SCRIPT'
import os, runpy, sys
import fsspec
from fsspec.utils import infer_storage_options

class Mock(fsspec.AbstractFileSystem):
    """Each host and port is a folder."""
    root_marker = "/"
    protocol = "mock"

    def __init__(self, host="nowhere", port=21, **rest):
        super().__init__()
        self.folder = f"{host}-{port}"

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + infer_storage_options(path)["path"].strip("/")

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {key: value for key, value in infer_storage_options(url).items() if key in ("host", "port")}

    def info(self, path, **rest):
        local = self.folder + path
        return {"name": path, "size": os.path.getsize(local), "type": "directory" if os.path.isdir(local) else "file"}

    def ls(self, path, detail=True, **rest):
        if not os.path.isdir(self.folder + path):
            return [self.info(path)]
        return [self.info(os.path.join(path, name)) for name in os.listdir(self.folder + path)]

    def _open(self, path, mode="rb", **rest):
        return open(self.folder + path, mode)

fsspec.register_implementation("mock", Mock)
driver = runpy.run_path(sys.argv[1])
for url in sys.argv[2:]:
    try:
        for place in driver["list_files"]([{"name": url}]):
            file_system, path = driver["open_url"](place)
            print(driver["name_of"](place), file_system.cat_file(path).decode().strip())
    except driver["BadInput"] as error:
        print(str(error).split(",")[0])
SCRIPT

run python3 list.py "$RATEFIT_SOURCE/tools/spark/ratefit-spark" mock://one:8020/logs/ 'mock://one:8020/*/day=*' \
	mock://two/logs/a.log mock://two mock://ann:secret@two/logs mock://ann:secret@two/none mock://one:8020/delta \
	"file://$scratch/two-21"
same_output "each file keeps its host, port and user" "$stdout$stderr" "mock://one:8020/logs/day=1/a.log first
mock://one:8020/logs/day=1/a.log first
mock://two/logs/a.log second
mock://two/logs/a.log second
mock://ann@two/logs/a.log second
ratefit-spark: mock://ann@two/none: no such file
ratefit-spark: mock://one:8020/delta: it is a Delta table
file://$scratch/two-21/logs/a.log second"
finish
