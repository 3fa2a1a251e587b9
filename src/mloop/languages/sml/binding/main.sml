(* Serves the host's requests with a job's functions. The compiler driver adds lines after the job's
   own, which hand over each name that it defines and then call serve. *)
signature MLOOP_MAIN =
sig
  val mloop_map : (string * string -> 'a) -> unit
  val mloop_combine : (string -> 'a) -> unit
  val mloop_reduce : (string -> 'a) -> unit
  val mloop_partition : (string * int -> int) -> unit
  val setUpReader : (unit -> 'a) -> unit
  val mloop_read : (unit -> bool) -> unit
  val mloop_write : (string * string -> 'a) -> unit
  val mloop_outputs : (string * string) list -> unit
  val flag : string -> bool -> unit

  (* Tells the host which flags are true and which outputs there are,
     then answers requests until it is told to close. *)
  val serve : unit -> unit
end

structure MLoopMain :> MLOOP_MAIN =
struct
  fun undefined _ = Frame.abort "the host asked for a function that the job does not define"

  val mapper : (string * string -> unit) ref = ref undefined
  val combiner : (string -> unit) ref = ref undefined
  val reducer = ref (fn key => while Groups.nextValue () do Output.emit (key, Groups.value ()))
  val partitioner : (string * int -> int) ref = ref undefined
  val setUp = ref Split.skipPartialLine
  val reader : (unit -> bool) ref = ref undefined
  val writer : (string * string -> unit) ref = ref undefined
  val flags : string list ref = ref []

  fun mloop_map f = mapper := (ignore o f)
  fun mloop_combine f = combiner := (ignore o f)
  fun mloop_reduce f = reducer := (ignore o f)
  fun mloop_partition f = partitioner := f
  fun setUpReader f = setUp := (ignore o f)
  fun mloop_read f = reader := f
  fun mloop_write f = writer := (ignore o f)
  fun mloop_outputs outputs = app (fn (name, format) => flags := name ^ "=" ^ format :: !flags) outputs
  fun flag name value = if value then flags := name :: !flags else ()

  fun partition (reducers, count, keys) =
    let
      val numbers = Buffer.new ()
      fun check number =
        if 0 <= number andalso number < reducers then number
        else raise Fail ("it returned " ^ Int.toString number ^ ", not 0 to " ^ Int.toString (reducers - 1))
      fun choose row = Buffer.addWord (numbers, check (!partitioner (Column.sub (keys, row), reducers)))
    in
      Records.eachRow count choose;
      [Buffer.contents numbers]
    end

  exception InWriter of exn

  fun write pair = !writer pair handle error => raise InWriter error

  (* A request has the name of the function that it runs. "mloop_write" turns the writer on. *)
  fun perform ("mloop_map", fields) = (Output.allow Output.AnyKey; Records.app (!mapper) fields)
    | perform ("mloop_reduce", fields) =
        Groups.app (fn key => (Output.allow (Output.FromGroup (Groups.current ())); !reducer key)) fields
    | perform ("mloop_combine", fields) =
        Groups.app (fn key => (Output.allow (Output.OnlyKey key); !combiner key)) fields
    | perform ("setUpReader", [start, stop]) =
        (Split.enter {start = Frame.toInt start, stop = Frame.toInt stop}; !setUp ())
    | perform ("mloop_read", []) = Split.readAll (!reader)
    | perform ("mloop_write", []) = Output.setWriter write
    | perform ("close", []) = Files.closeAll ()
    | perform (verb, _) = Frame.abort ("the host sent an unknown request, " ^ verb)

  (* Returns the fields of the frame "done". *)
  fun answer ("mloop_partition", [reducers, count, offsets, bytes]) =
        partition (Frame.toInt reducers, count, Column.fromFields (offsets, bytes))
    | answer request = (perform request; [])

  (* The two compilers word exnMessage differently, so the common exceptions are spelled out. *)
  fun describe (Fail message) = "Fail: " ^ message
    | describe (OS.SysErr (message, _)) = "SysErr: " ^ message
    | describe (IO.Io {name, function, cause}) = concat ["Io: ", function, " on ", name, ": ", describe cause]
    | describe error =
        if String.isPrefix (exnName error) (exnMessage error) then exnMessage error
        else exnName error ^ ": " ^ exnMessage error

  fun fail _ (InWriter error) = fail "mloop_write" error
    | fail culprit error =
        let val line = getOpt (Platform.raisedAt error, "")
        in
          Frame.send ("raised", map Frame.fromString [culprit, describe error, line]);
          Platform.exit OS.Process.failure
        end

  val () = Platform.onUncaught (fail "a top-level declaration")

  fun finish results =
    (TextIO.flushOut TextIO.stdOut; Output.flush (); Frame.mark ~1; Frame.send ("done", results))

  fun serve () =
    let
      val buffer = Buffer.new ()
      fun loop () =
        let val request = Frame.receive buffer
        in
          Output.allow Output.Closed;
          Host.forget ();
          finish (answer request) handle error => fail (#1 request) error;
          if #1 request = "close" then Platform.exit OS.Process.success else loop ()
        end
    in
      finish (map Frame.fromString (!flags));
      loop ()
    end
end
