(* What a job sees of MLoop. Keys and values are strings of any bytes. *)

signature MAP_CONTEXT =
sig
  (* Adds a pair to the output of mloop_map. *)
  val emit : string * string -> unit

  (* The arguments of the running call of mloop_map. *)
  val getInputKey : unit -> string
  val getInputValue : unit -> string
end

signature REDUCE_CONTEXT =
sig
  (* Adds a pair to the output of mloop_reduce or mloop_combine. A combiner must keep its key. *)
  val emit : string * string -> unit

  (* The argument of the running call of mloop_reduce or mloop_combine. *)
  val getInputKey : unit -> string

  (* Moves to the key's next value, or returns false if none is left. Values are read once, and need
     not fit in memory. *)
  val nextValue : unit -> bool

  (* The value that nextValue last moved to. *)
  val getInputValue : unit -> string

  (* All the values that nextValue has not yet moved to, in order. *)
  val getValueSet : unit -> string list
end

(* The input file of a map task, for setUpReader and mloop_read. Offsets count from the start of the
   file, and reading may go outside the split. *)
signature READER =
sig
  type reader

  (* The first argument of setKeyValue. *)
  val get : unit -> reader

  (* Where the split starts, and how many bytes it has. *)
  val getOffset : unit -> Int64.int
  val length : unit -> Int64.int

  (* Where the next read starts. *)
  val getOffsetNow : unit -> Int64.int

  (* Sets where the next read starts, on any file system. *)
  val seekHdfs : Int64.int -> unit

  (* Reads a line and drops its LF, CRLF or CR, and a BOM at offset 0. Gives "" at the end of the file. *)
  val readLine : unit -> string

  (* Reads that many bytes, or fewer at the end of the file. *)
  val read : int -> string

  (* How many bytes the last read consumed, with its line end: 0 only at the end of the file. *)
  val getBytes_read : unit -> Int64.int

  (* Sets getOffsetNow and getBytes_read. *)
  val updateOffset_bytesConsumed : Int64.int * Int64.int -> unit
end

signature WRITER =
sig
  (* Writes a pair to the part file, from mloop_write. *)
  val emit : string * string -> unit
end

signature OUTPUTS =
sig
  (* Adds a key and a value to the output of that name, which mloop_outputs must list. A combiner
     may not call this. *)
  val emit : string * string * string -> unit
end

signature COUNTER =
sig
  (* Adds to the named counter. Adding 0 declares it. *)
  val increment : string * int -> unit
end

signature TASK =
sig
  (* The value given by --param NAME=VALUE. *)
  val param : string -> string option

  (* The file that a map task reads. *)
  val inputPath : unit -> string option

  (* Shows a line of text beside the task's progress. *)
  val setStatus : string -> unit
end

(* Files by local path or URL, such as hdfs:///data. A failure raises OS.SysErr, which TextIO's own
   functions wrap in IO.Io. *)
signature FS =
sig
  type info = {path : string, size : Int64.int, isDir : bool, modified : Time.time}

  (* The streams carry any bytes. One that is left open is closed when its task ends. *)
  val openIn : string -> TextIO.instream
  val openOut : string -> TextIO.outstream
  val openAppend : string -> TextIO.outstream

  val exists : string -> bool
  val stat : string -> info

  (* A directory's entries in name order. A file lists itself. *)
  val ls : string -> info list

  (* Creates a directory and its parents, unless it exists. *)
  val mkdir : string -> unit

  (* Moves the first path to the second, which must not exist. *)
  val rename : string * string -> unit

  (* Removes a file or an empty directory. *)
  val remove : string -> unit

  (* Removes a directory and all that it holds. *)
  val removeTree : string -> unit
end
