(* A map-only job with a reader, a writer and Fs. Parameters choose what each does. *)

fun param name = getOpt (Task.param name, "")

fun contents path =
  let val file = Fs.openIn path
  in TextIO.inputAll file before TextIO.closeIn file
  end

val side = case Task.param "side" of SOME name => contents name | NONE => ""
val header = ref ""

fun stop () = Reader.getOffset () + Reader.length ()
fun give (offset, value) = setKeyValue (Reader.get (), cstring (Int64.toString offset), cstring value)

fun setUpReader () =
  ( Counter.increment ("set up", 1)
  ; case param "read" of
      "fixed" => Reader.seekHdfs ((Reader.getOffset () + 2) div 3 * 3)
    | "header" =>
        ( Reader.seekHdfs 0
        ; header := Reader.readLine ()
        ; Reader.seekHdfs (Int64.max (Reader.getOffset (), Reader.getOffsetNow ()) - 1)
        ; ignore (Reader.readLine ())
        )
    | _ =>
        if Reader.getOffset () = 0 then ()
        else (Reader.updateOffset_bytesConsumed (Reader.getOffset () - 1, 0); ignore (Reader.readLine ()))
  )

fun mloop_read () =
  let
    val start = Reader.getOffsetNow ()
    val inside = start < stop ()
  in
    case param "read" of
      "fixed" => inside andalso (give (start, Reader.read 3); true)
    | "set then test" => (give (start, Reader.readLine ()); inside)
    | "false with last" => inside andalso (give (start, Reader.readLine ()); Reader.getOffsetNow () < stop ())
    | "sizes" =>
        inside andalso (Reader.readLine (); give (start, Int64.toString (Reader.getBytes_read ())); true)
    | "fail" => if Reader.readLine () = "bad" then raise Fail "unreadable" else true
    | _ => inside andalso (give (start, Reader.readLine ()); true)
  end

val useReader = isSome (Task.param "read")

fun writeTo (file, text) = (TextIO.output (file, text); TextIO.closeOut file)

fun tour folder =
  let
    fun path name = folder ^ "/" ^ name
    fun say name text = MapContext.emit (name, text)
    fun entry {path, size, isDir, modified = _} =
      OS.Path.file path ^ (if isDir then "/" else ":" ^ Int64.toString size)
    val modified = Time.toReal o #modified o Fs.stat
    fun isAbsent errno = Bool.toString (errno = SOME Posix.Error.noent)
    val bytes = CharVector.tabulate (200000, fn i => chr (i mod 256))
  in
    Fs.mkdir (path "a b/inner");
    writeTo (Fs.openOut (path "draft"), bytes);
    Fs.rename (path "draft", path "bytes");
    say "same" (Bool.toString (contents (path "bytes") = bytes));
    writeTo (Fs.openOut (path "lines"), "one\n");
    writeTo (Fs.openAppend (path "lines"), "two\n");
    say "first" (String.toString (valOf (TextIO.inputLine (Fs.openIn (path "lines")))));
    say "ls" (String.concatWith "," (map entry (Fs.ls folder)));
    say "recent" (Bool.toString (abs (Time.toReal (Time.now ()) - modified (path "lines")) < 600.0));
    say "full" ((Fs.remove (path "a b"); "removed") handle OS.SysErr _ => "kept");
    Fs.removeTree (path "a b");
    Fs.remove (path "bytes");
    say "exists" (String.concatWith "," (map (Bool.toString o Fs.exists o path) ["a b", "bytes", "lines"]));
    say "absent" (contents (path "absent") handle OS.SysErr (_, errno) => isAbsent errno);
    TextIO.output (Fs.openOut (path "unclosed"), "kept")
  end

fun mloop_map (key, value) =
  case (Task.param "tour", value) of
    (SOME folder, _) => tour folder
  | (_, "bad") => raise Fail "no good"
  | (_, "open") => ignore (Fs.openIn (param "path"))
  | _ => MapContext.emit (key, !header ^ side ^ value)

fun mloop_write (key, value) = Writer.emit (value, key)
val useWriter = isSome (Task.param "write")
val totalOrder = isSome (Task.param "order")
