(* The names that a job may use. *)

structure MapContext :> MAP_CONTEXT =
struct
  val emit = Output.emit
  val getInputKey = Records.key
  val getInputValue = Records.value
end

structure ReduceContext :> REDUCE_CONTEXT =
struct
  val emit = Output.emit
  val getInputKey = Groups.key
  val nextValue = Groups.nextValue
  val getInputValue = Groups.value

  fun getValueSet () =
    let fun loop values = if nextValue () then loop (getInputValue () :: values) else rev values
    in loop []
    end
end

structure Reader :> READER where type reader = Split.reader = Split
structure Writer :> WRITER = struct val emit = Output.write end
structure Outputs :> OUTPUTS = struct val emit = Output.emitNamed end
structure Counter :> COUNTER = Output
structure Fs :> FS = Files

structure Task :> TASK =
struct
  fun param name = Host.lookUp "param" [name]
  fun inputPath () = Host.lookUp "input_path" []
  fun setStatus text = Host.tell "set_status" [text]
end

(* Gives mloop_read's record to the mapper. *)
val setKeyValue : Reader.reader * string * string -> unit = Split.setKeyValue

(* Reader.seekHdfs, for programs that name the reader. *)
fun seekHdfs (_ : Reader.reader, offset) = Reader.seekHdfs offset

(* Strings need no conversion here; programs written for the C++ layer call these on each. *)
fun cstring (text : string) = text
val fetchCString = cstring
