(* Lines are KEY VALUE, with SML escapes. Parameters choose what each function does. *)

fun param name = getOpt (Task.param name, "")
fun isSet name = isSome (Task.param name)
fun number text = valOf (Int.fromString text)
fun times (count, f) = if count = 0 then () else (f count; times (count - 1, f))

exception Custom

fun signal name = Posix.Process.kill (Posix.Process.K_PROC (Posix.ProcEnv.getpid ()), name)

(* Misbehaves in the function that "fail" names, on the key "bad", in the way that "how" names. *)
fun trouble (function, key) =
  if param "fail" <> function orelse key <> "bad" then ()
  else
    case param "how" of
      "custom" => raise Custom
    | "segv" => (signal Posix.Signal.segv; OS.Process.sleep (Time.fromSeconds 5))
    | "exit" => OS.Process.terminate OS.Process.success
    | "kill once" =>
        if Fs.exists (param "marker") then () else (Fs.mkdir (param "marker"); signal Posix.Signal.kill)
    | "spin" =>
        let val file = Fs.openOut (param "marker")
        in
          TextIO.output (file, SysWord.fmt StringCvt.DEC (Posix.Process.pidToWord (Posix.ProcEnv.getpid ())));
          TextIO.closeOut file;
          while true do ()
        end
    | _ => raise Fail "no good";

trouble ("top", "bad");

fun mloop_map (offset, line) =
  let
    val (key, value) =
      case map (valOf o String.fromString) (String.fields (fn c => c = #" ") line) of
        [key, value] => (key, value)
      | _ => raise Fail "expected KEY VALUE"
  in
    case param "map" of
      "repeat" => times (number value, fn n => MapContext.emit (key, Int.toString (n mod 3)))
    | "large" => MapContext.emit (key, CharVector.tabulate (number value, fn i => chr (i mod 251)))
    | "print" => (print "chatter\n"; TextIO.output (TextIO.stdOut, "unflushed"); MapContext.emit (key, value))
    | "path" => MapContext.emit (key, OS.Path.file (valOf (Task.inputPath ())) ^ "@" ^ offset)
    | "counters" => times (number value, fn n => Counter.increment (key ^ Int.toString n, ~n))
    | "values" => ignore (ReduceContext.nextValue ())
    | _ => MapContext.emit (key, value);
    Counter.increment ("mapped", 1);
    trouble ("map", key);
    "ignored"
  end

fun fold f total =
  if ReduceContext.nextValue () then fold f (f (ReduceContext.getInputValue (), total)) else total

fun emitSum key = ReduceContext.emit (key, Int.toString (fold (fn (value, sum) => sum + number value) 0))

fun mloop_combine key =
  (trouble ("combine", key); Counter.increment ("combined", 1); emitSum (key ^ param "rename"))

fun mloop_reduce key =
  ( case param "reduce" of
      "sum" => emitSum key
    | "first" => (ReduceContext.nextValue (); ReduceContext.emit (key, ReduceContext.getInputValue ()))
    | "rest" =>
        ( ReduceContext.nextValue ()
        ; ReduceContext.emit (key, String.concatWith "," (ReduceContext.getValueSet ()))
        )
    | "early" => ReduceContext.emit (key, ReduceContext.getInputValue ())
    | "rekey" => fold (fn (value, ()) => ReduceContext.emit (value, key)) ()
    | _ => fold (fn (value, ()) => ReduceContext.emit (key, value)) ()
  ; trouble ("reduce", key)
  ; [key]
  )

fun mloop_partition (key, reducers) =
  ( trouble ("partition", key)
  ; if isSet "partition" then number (param "partition") else size key mod reducers
  )

fun mloop_write (key, value) =
  (trouble ("write", key); Writer.emit (key, value ^ "|"); Writer.emit ("-", key))

val useCombiner = isSet "combine"
val useWriter = isSet "write"
val sortValues = isSet "sort"
