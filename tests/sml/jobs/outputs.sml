(* Reads its input through the contexts and the original library's top-level names, and has named outputs. *)

val mloop_outputs = [("long", "text"), ("keys", "jsonl")]

fun setUpReader () =
  if Reader.getOffset () > 0 then (seekHdfs (Reader.get (), Reader.getOffset () - 1); ignore (Reader.readLine ()))
  else ()

fun mloop_read () =
  let val at = Reader.getOffsetNow ()
  in
    at < Reader.getOffset () + Reader.length ()
    andalso (setKeyValue (Reader.get (), Int64.toString at, fetchCString (Reader.readLine ())); true)
  end

fun mloop_map (_, line) =
  if size line > 1 then Outputs.emit (getOpt (Task.param "to", "long"), MapContext.getInputKey (), line)
  else MapContext.emit (MapContext.getInputValue (), MapContext.getInputKey ())

fun mloop_reduce _ =
  ( Outputs.emit ("keys", ReduceContext.getInputKey (), "")
  ; ReduceContext.emit (ReduceContext.getInputKey (), String.concatWith "\n" (ReduceContext.getValueSet ()))
  )

val mloop_combine = mloop_reduce
val useCombiner = isSome (Task.param "combine")
val useReader = true
