import { defineCommand, type ExecResult } from "just-bash";

/**
 * Runs a Python program as CPython would. The library alone would indent the program's text, which changes every string
 * of several lines, and would give it neither `__file__` nor the modules beside it. The workspace is mounted at /host,
 * and the library passes at most 8 MiB of a file at once.
 */
const PYTHON_START = `
def start():
    import builtins, io, json, os, posix, sys, types
    from importlib.machinery import PathFinder
    from importlib.util import spec_from_file_location
    posix.unlink("/tmp/_jb_script.py")
    posix.rmdir("/tmp")
    for name in ("workspace", "tmp", "results", "skills"):
        posix.symlink("/host/" + name, "/" + name)
    sys.dont_write_bytecode = True
    sys.path.remove("/tmp")
    sys.path_importer_cache.clear()

    plain_open = builtins.open
    def open_large(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *rest, **more):
        is_read = isinstance(file, (str, os.PathLike)) and set(mode) <= set("rbt") and os.path.isfile(file)
        size = os.path.getsize(file) if is_read else 0
        if size <= 2**23:
            return plain_open(file, mode, buffering, encoding, errors, newline, *rest, **more)
        path = os.path.abspath(file).removeprefix("/host")
        parts = []
        for index in range((size - 1) // 2**23 + 1):
            with plain_open(f"/.parts/{index}{path}", "rb") as part:
                parts.append(part.read())
        data = io.BytesIO(b"".join(parts))
        return data if "b" in mode else io.TextIOWrapper(data, encoding or "utf-8", errors, newline)
    builtins.open = io.open = open_large

    args = json.loads(sys.argv[1])
    while args and args[0].startswith("-") and args[0] not in ("-", "-c", "-m"):
        if args[0] in ("-V", "--version"):
            return print("Python", sys.version.split()[0])
        del args[: 2 if args[0] in ("-W", "-X") else 1]
    first = args[0] if args else "-"
    is_file = first not in ("-", "-c", "-m")
    given = [it for it in os.environ["PYTHONPATH"].split(":") if not it.startswith("/lib/")]
    folders = [os.path.abspath(it) for it in [os.path.dirname(first) if is_file else "", *given]]

    # A folder on sys.path is listed at every import, and the job would gain the provenance of all the files in it.
    class LocalModules:
        def find_spec(name, path=None, target=None):
            for folder in folders if path is None else []:
                place = os.path.join(folder, name)
                if os.path.isfile(place + ".py"):
                    return spec_from_file_location(name, place + ".py")
                if os.path.isdir(place):
                    return PathFinder.find_spec(name, [folder])
    sys.meta_path.append(LocalModules)

    main = types.ModuleType("__main__")
    sys.modules["__main__"] = main
    try:
        if first == "-m":
            import runpy
            sys.argv = args[1:]
            return runpy.run_module(args[1], run_name="__main__", alter_sys=True)
        sys.argv = ["-c", *args[2:]] if first == "-c" else args or [""]
        if is_file:
            main.__file__ = os.path.abspath(first)
        source = args[1] if first == "-c" else open(first, "rb").read() if is_file else sys.stdin.buffer.read()
        exec(compile(source, first if is_file else "<string>", "exec"), main.__dict__)
    except SystemExit as exit:
        if exit.code is not None and not isinstance(exit.code, int):
            print(exit.code, file=sys.stderr)
        raise
    except MemoryError:
        main.__dict__.clear()
        print("MemoryError: Python ran out of memory. Work on the data in parts.", file=sys.stderr)
        sys.exit(1)
    except Exception as error:
        import traceback
        traceback.print_exception(type(error), error, error.__traceback__.tb_next)
        sys.exit(1)
start()
`;

/** The arguments go as JSON, because the library would answer a `--help` that is meant for the program. */
export const pythonCommands = ["python3", "python"].map((name) =>
  defineCommand(
    name,
    (args, { origCommand }) => origCommand?.(["-c", PYTHON_START, JSON.stringify(args)]) as Promise<ExecResult>,
  ),
);
