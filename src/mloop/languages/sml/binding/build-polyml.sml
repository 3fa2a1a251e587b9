(* Compiles a job with Poly/ML, in a folder that holds the binding, job.sml and glue.sml.

   Poly/ML runs each declaration as it compiles it, but a job's declarations must run in its tasks,
   where they can read parameters and files. So the job and its glue are compiled as one unit, whose
   code is exported to job.o without being run. Findings go to the file "report", each as fields that
   end in NUL. *)

val () = PolyML.print_depth 0;

app (fn file => use ("binding/" ^ file))
  [ "platform.sig", "platform-polyml.sml", "api.sig", "buffer.sml", "frame.sml", "column.sml", "output.sml"
  , "host.sml", "records.sml", "groups.sml", "split.sml", "files.sml", "main.sml", "api.sml" ];

local
  fun readFile name =
    let val stream = TextIO.openIn name
    in TextIO.inputAll stream before TextIO.closeIn stream
    end

  val job = readFile "job.sml"
  val jobLines = length (String.fields (fn c => c = #"\n") job)
  val reportFile = TextIO.openOut "report"

  fun report (kind, line, name, text) =
    app (fn field => TextIO.output (reportFile, field ^ "\000")) [kind, Int.toString line, name, text]

  fun render pretty =
    let val pieces = ref []
    in PolyML.prettyPrint (fn piece => pieces := piece :: !pieces, 100) pretty; concat (rev (!pieces))
    end

  val start = Platform.start
  val () =
    app PolyML.Compiler.forgetStructure
      ["Platform", "Buffer", "Frame", "Column", "Output", "Host", "Records", "Groups", "Split", "Files"]

  (* Returns the parse tree and the code, if the text gets that far. *)
  fun compile (text, onProblem) =
    let
      val (rest, line) = (ref (Substring.full text), ref 1)
      fun nextChar () =
        case Substring.getc (!rest) of
          NONE => NONE
        | SOME (c, more) => (rest := more; if c = #"\n" then line := !line + 1 else (); SOME c)
      fun problem {message, hard, location : PolyML.location, context = _} =
        onProblem (hard, FixedInt.toInt (#startLine location), render message)
      val result = ref (NONE, NONE)
      open PolyML.Compiler
    in
      PolyML.compiler
        ( nextChar
        , [ CPFileName "job", CPLineNo (fn () => !line), CPErrorMessageProc problem
          , CPCompilerResultFun (fn compiled => (result := compiled; fn () => ())) ]
        ) ();
      !result
    end

  (* Reports the place and type of each of the job's values that the glue names. *)
  fun reportDefinitions ((location : PolyML.location, properties) : PolyML.parseTree) =
    let
      fun find f = List.mapPartial f properties
      val line = FixedInt.toInt (#startLine location)
      val places = find (fn PolyML.PTdeclaredAt {file = "job", startLine, ...} => SOME startLine | _ => NONE)
      val types = find (fn PolyML.PTtype t => SOME t | _ => NONE)
      fun show t = render (PolyML.NameSpace.Values.printType (t, 100, SOME PolyML.globalNameSpace))
    in
      case (line > jobLines, places, types) of
        (true, place :: _, t :: _) =>
          report ("definition", FixedInt.toInt place, Int.toString (line - jobLines), show t)
      | _ => ();
      app (fn next => reportDefinitions (next ()))
        (find (fn PolyML.PTfirstChild t => SOME t | PolyML.PTnextSibling t => SOME t | _ => NONE))
    end

  fun inJob (hard, line, text) = report (if hard then "error" else "warning", line, "", text)
  fun inGlue (hard, line, text) = if hard then report ("rejected", line - jobLines, "", text) else ()
in
  (* The job is first compiled alone, so that the glue is never blamed for its mistakes. *)
  val () =
    case compile (job, inJob) of
      (_, NONE) => ()
    | _ =>
        let val (tree, code) = compile (job ^ "\n" ^ readFile "glue.sml", inGlue)
        in
          Option.app reportDefinitions tree;
          Option.app (fn run => PolyML.export ("job", fn () => start (ignore o run))) code
        end

  val () = (TextIO.closeOut reportFile; OS.Process.terminate OS.Process.success)
end;
